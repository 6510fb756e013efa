//! A publish finds its rows again, and changes no others.
