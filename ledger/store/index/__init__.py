"""What makes a second view quick: a disposable SQLite file in the user's cache folder. `verify` never uses it.

It can cost time, and must never change a result:

- It trusts git's object ids, and a file's size, inode, mtime and ctime, as git does. It trusts nothing else.
- Whatever it remembers is filed under the hash of the bytes that it was derived from.
- Whatever goes wrong with the file, a table reads as empty and a write is dropped.
"""
