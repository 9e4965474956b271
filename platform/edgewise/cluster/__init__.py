"""Ray: the embedded cluster, and training on it or on a team's."""
