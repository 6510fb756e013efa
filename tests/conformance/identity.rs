//! Renames, moves, second jobs and emptied tables give the right rows or a hold.
