"""One HTML page, which works offline, about a backtest."""
