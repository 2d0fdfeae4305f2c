"""The accelerators and the hosts that compute."""
