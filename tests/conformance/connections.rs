//! Servers, their settings and their URLs never change a result.
