"""What it takes to run floodprone's services from a clone: outside programs and local servers."""
