"""Link prediction: the task, its training, its evaluation and its answers."""
