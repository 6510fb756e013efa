//! What belongs to a whole drop is decided once for it.
