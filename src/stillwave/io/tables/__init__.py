"""Tables: where one lies in a file, what its columns hold, and how a recording becomes one."""
