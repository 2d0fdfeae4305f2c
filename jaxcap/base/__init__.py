"""What every other package needs: errors, paths, safe writes, the cache and progress bars."""
