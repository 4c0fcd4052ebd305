"""The commands that run beside a job: backtest, check, training and the demo."""
