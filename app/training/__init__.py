"""Training a backbone from folders, and reporting on it."""
