"""What a log shows about the error among accepted rows.

`contents.read_contents` reads the log, and all the rest is pure. `judging.accounts_of` gives each
promise its state. `sample.read_sample` gives the same cases as weighted rows, to train or test on.
"""
