"""The report: verdicts, plots and tables, from scored predictions."""
