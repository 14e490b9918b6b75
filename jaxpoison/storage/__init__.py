"""Files that appear whole, carry a version and hold no pickle. Nothing here knows of graphs."""
