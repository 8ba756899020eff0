"""What is at stake when a drain or an outage leaves a workload short: whether that blocks or only warns."""
