"""The driver interface, discrepancy detection, the task loop and memory."""
