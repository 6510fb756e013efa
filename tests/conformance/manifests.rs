//! Which files a drop has, and which manifest speaks for them.
