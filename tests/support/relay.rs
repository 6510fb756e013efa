//! A relay before a database, whose connections can be cut or made to go silent.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

struct Link {
    ends: [TcpStream; 2],
    is_silent: AtomicBool,
}

pub struct Relay {
    /// The database's URL, through the relay.
    pub url: String,
    links: Arc<Mutex<Vec<Arc<Link>>>>,
    is_down: Arc<AtomicBool>,
}

impl Relay {
    pub fn start(database: &str) -> Relay {
        Relay::disguising(database, "", "")
    }

    /// Wherever the server says `real`, the client hears `fake`, padded to the same length.
    pub fn disguising(database: &str, real: &str, fake: &str) -> Relay {
        let disguise = Arc::new([real.to_string(), format!("{fake:0$}", real.len())]);
        let (listener, mut url) = (TcpListener::bind("127.0.0.1:0").unwrap(), url::Url::parse(database).unwrap());
        let server = ("127.0.0.1", url.port().unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let relay = Relay { url: url.into(), links: Arc::default(), is_down: Arc::default() };
        let (links, is_down) = (relay.links.clone(), relay.is_down.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| !is_down.load(SeqCst)) {
                let Ok(upstream) = TcpStream::connect(server) else { continue };
                let link = Arc::new(Link { ends: [client, upstream], is_silent: false.into() });
                let mut links = links.lock().unwrap();
                links.retain(|link| Arc::strong_count(link) > 1);
                links.push(link.clone());
                for (from, link) in [link.clone(), link].into_iter().enumerate() {
                    let disguise = disguise.clone();
                    std::thread::spawn(move || link.pump(from, &disguise));
                }
            }
        });
        relay
    }

    pub fn cut(&self) {
        self.links.lock().unwrap().drain(..).for_each(|link| link.close());
    }

    /// The open connections lose whatever is sent on them, for good, and neither end is told.
    pub fn silence(&self) {
        self.links.lock().unwrap().iter().for_each(|link| link.is_silent.store(true, SeqCst));
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
        self.cut();
    }
}

impl Link {
    fn pump(&self, from: usize, [real, fake]: &[String; 2]) {
        let (mut source, mut sink, mut buffer) = (&self.ends[from], &self.ends[1 - from], [0; 1 << 16]);
        sink.set_nodelay(true).ok();
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            if let Some(start) = memchr::memmem::find(&buffer[..length], real.as_bytes()) {
                buffer[start..][..real.len()].copy_from_slice(fake.as_bytes());
            }
            if !self.is_silent.load(SeqCst) && sink.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !self.is_silent.load(SeqCst) {
            self.close();
        }
    }

    fn close(&self) {
        self.ends.iter().for_each(|end| end.shutdown(Shutdown::Both).unwrap_or_default());
    }
}
