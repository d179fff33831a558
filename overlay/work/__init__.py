"""What `work/` keeps on disk: a plain `directory`, with `marks` of origin and a `history`.

`store` holds the rules that every writer obeys, and `readers` remembers who has read what.
"""
