"""From predictions to scores, and from scores to statistics over seeds."""
