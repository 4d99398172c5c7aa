"""Trials: runs of a function on concrete arguments in the interpreter. Every counterexample is one."""
