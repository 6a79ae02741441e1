"""Tables, figures and a page from a results directory."""
