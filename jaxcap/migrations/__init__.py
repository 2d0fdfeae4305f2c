"""What opens the folders and files of earlier releases. No other code knows of those releases."""
