"""The figures and the templates of the pages that runs write."""
