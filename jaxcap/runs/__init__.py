"""The run folder, and all that it stores."""
