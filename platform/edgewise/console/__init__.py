"""What people see in a terminal or notebook: progress on standard error, results as tables."""
