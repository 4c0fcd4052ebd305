"""The numbers that were chosen by measurement or judgement, each with its reason."""

# Windows
SAMPLE_ROWS = 96  # a window is learned from this many random records; more cost time and memory
FIRST_WINDOW = 32  # the fewest that give usable scales, so that scoring starts early
WINDOW_GROWTH = 6  # a window is a sixth of the model's age, so a young model keeps up
WINDOW_S = 10.0  # on a fast stream a window stretches to this, or memory would span milliseconds
LONGEST_WINDOW = 2**20  # a stalled clock must not stop learning
MEMORY_ROWS = 2_048  # the sampled rows that a model remembers: long enough for rare modes

# Scales
SCALING_SHARE = 0.7  # scales come from this share of rows, nearest the mass, to resist outliers
CLIPPED_DEVIATIONS = 2.5  # deviations count up to this many median ones, for the same reason
SECOND_MODE_SPREADS = 8.0  # a quarter of the values this far out are a mode, which must fit in
LEAST_VARIANCE = 1e-4  # in scaled units; keeps an exact relation from flagging rounding errors
SLIVER_ROWS = 40  # on a line, a young model's cells are so thin that each new extreme would flag
UNSEEN_VARIANCE = 70  # times persistence over age: a slow field has shown little of its range
WANDERING_VARIANCE = 0.3  # such a field also wanders within its cell
OLDEST_LIFETIME = 20_000  # the model forgets, so it never has seen more records than about this
ROUNDING_VARIANCE = 0.005, 0.3  # in steps, of a discrete field; the most if one level dominates
STILL_SHARE = 0.2  # a field that varies in fewer windows than this is treated as a constant
TAMED_REACH = 2.0  # how far a constant may lie out where one or another often moves, as one-hots do
DISCRETE_STEP = 0.03  # in scaled units; with smaller steps, a field's levels are as if continuous

# The store and the views
COUNTED_SHARE, COUNTED_ROWS = (
    0.005,
    2.5,
)  # a lighter centre is ignored, as outliers may have made it
LLOYD_ITERATIONS = 2  # merging into the store refines the centres anyway
PULL_REACH = 4  # in scaled units; a far value pulls its centre no harder than this
REGION_MASS = 0.22  # of the weight; a region must outweigh any group of outliers
WHITENED_TOGETHER = 32  # relations are learned within runs of columns, so that cost stays linear
RELATION_DOUBT = 4.0  # times (columns / rows) squared: few rows show relations that are not there
OWN_VARIANCE_SHARE, OWN_VARIANCE_MEMBERS = 0.3, 32  # a cell's own variances are noisy
RADII = 1 / 16, 8.0  # a cell's variance over the pooled one; beyond these it is a fluke
CLIPPED_SPARSENESS = 12  # an outlier adds no more than this many variances to its cell's
ALWAYS_SPARSE = 2.0  # the mixture is fitted to few rows, so a larger sparseness always counts
GAUSSIAN_PEAK = 16.0  # a column whose windows peak higher weighs less; Gaussian ones peak near 7
TAIL_BINS, TAIL_BINS_A_UNIT = 31, 3.0  # enough to cover five squashed units on each side
USUAL_SURPRISE = 1.5  # a missing value adds the mean tail surprise of a present one
TAIL_WEIGHT = 0.25  # the tails' part in the Voronoi view; more harms ranking in many fields
HANDICAP = 4.0  # below their thresholds the other views count less, as Voronoi ranks best there
BULK = 4.0  # in scaled units, about three sigmas: past it, the median is the expected value

# Categories
SKETCH_ROWS, SKETCH_WIDTH = 4, 128  # 2 KB, in which a few hundred values seldom collide
CATEGORY_OPENING = 128  # records; until then every value is new, which says nothing of rarity
CATEGORY_RATE_SHARE = 0.5  # of the alert rate

# Calibration
VIEW_SHARES = 0.6, 0.3, 0.3  # of the alert rate; the views' alerts overlap, so the sum passes 1
UNUSED_VIEW_SHARE = 0.3  # a view that raises no alerts still steers learning
MEDIAN_PLACE, KNEE_PLACE = 8.0, 17.7  # up to two spreads out, ranking ignores the noisy threshold
TAIL_RECORDS = 32.0  # the tail is fitted to this many: fewer are noisy, more reach into the bulk
PERSISTENCE_A_RECORD = 30.0  # in a slow signal high scores come in runs, so more are needed
GAUSSIAN_WIDTH = 2.5  # the places over which a Gaussian's tail thins by e
GROSS_SCORE = 1.5  # in the other views; such a record must not raise the Voronoi threshold
REMEMBERED_ALERTS = 64.0  # a histogram holds enough records to count this many alerts in
YOUNG_MEMORY_SHARE = 0.4  # of the model's age: the scores of a rougher model must fade fast

# The clock
RECORDS_A_TICK, STAMPS_A_TICK = 16, 5  # a median of five is cheap and survives two wrong stamps
ALWAYS_BELIEVED_S = 60.0  # a longer step is cut to ten usual ones, as it may lead to 1970 or 2099

# What is learned
CLEAR_OUTLIER = 1.1  # milder ones are the tail of the normal records
OUTLIERS_LEARNED = 0.05  # with more, a recurring fault would earn a centre
MODE_SHARE, COMMON_OUTLIERS_LEARNED = 0.03, 0.35  # then a tight group earns one, scattered ones not
ODD_LEVEL = 0.42  # the running mean of the Voronoi score is about 0.27 on normal records
YOUNG_RECORDS, YOUNG_PATIENCE = 2_048, 600  # so young a model waits out this many odd records
BURST_PROOF = 18.0  # the log likelihood ratio of a burst: about seven flags in quick succession
FAR, FAR_WHEN_GRADUAL = 1.2, 2.0  # milder ones are learned, or a wandering sensor locks us out
FAULTY_SHARE = 0.3  # with this share of recent records far out, the others are faulty too
PATIENCE_RECORDS, SHORTEST_PATIENCE_S = 2_500, 600.0  # a burst that lasts so long is adopted
SLOW_PATIENCE = (600, 12 * 3600.0), (64, 7 * 86_400.0)  # records and seconds, on slow streams
FORGIVEN = 1 / 20  # a record; bursts that fill more of the stream add up to another mode
MANY_SPELLS = 8  # from then on, the time between such bursts counts too
ADOPTION_WINDOWS = 3  # the windows that are learned whole, for such a mode to earn its centres
SETTLING_WINDOWS = 2  # after a shift: one to learn from, and one to calibrate on

# Entities
ESTABLISHED_RECORDS = 8  # an entity with fewer may be a one-off key, and is evicted first
ESTABLISHED_SHARE = 0.9  # of the slots; the rest is room for newcomers to prove themselves
BORROWED_MARGIN = 1.5  # the shared model knows a newcomer less well than its own will
SHARED_SAMPLE = 1 / 32  # of established entities' records: enough to keep the shared model current

# Incidents
EXTREME = 3.5  # a score that chance does not reach, and so an incident by itself
SILENCE_S, SILENCE_RECORDS, SILENCE_INTERVALS = 900.0, 10_000, 20  # no pause, but an entity gone
