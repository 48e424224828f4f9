"""Collections and their images: what users create, read, change and delete."""
