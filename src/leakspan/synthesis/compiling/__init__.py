"""Where noise goes in a plain function, and the code that draws it."""
