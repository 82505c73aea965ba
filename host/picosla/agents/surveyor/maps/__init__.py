"""From responses to a map: smooth fields, cliffs between them, and the blend of both."""
