"""One module a page. Its `view` gathers the values for the template of the same name."""
