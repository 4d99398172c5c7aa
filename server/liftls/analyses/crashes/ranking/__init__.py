"""How strong the evidence for a crash is.

The walk knows only that no test which it can read rules the crash out. Tests that it cannot relate to the
value often do, as in `if self.is_open: self.file.read()`. So a crash is *likely* if nothing but the bad value
and free choices lead to it, and the value is one that the code has reason to expect.
"""
