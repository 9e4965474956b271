"""HTTP on Ray Serve: a deployment for each kind of model, and one for the pages about them."""
