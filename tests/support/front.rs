//! An S3 front that passes requests to the real server, keeps them, and goes wrong on request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub enum Fault {
    /// Answers with this status and S3 error code.
    Refuse(u16, &'static str),
    /// Answers 403 with this code and message.
    Deny(&'static str, &'static str),
    /// Unpacks a gzip unless the request accepts one, as GCS does with a file that has `Content-Encoding: gzip`.
    Unpack,
    /// Packs the file if the request accepts gzip, as a CDN may.
    Pack,
    /// Closes the connection after this much of the body.
    Cut(usize),
    /// The same, with no Content-Length to give it away.
    CutCleanly(usize),
    /// Sends this much of the body, and the rest once the front is healed.
    Stall(usize),
    /// Answers a range with the whole file, as OSS may.
    IgnoreRange,
    Redirect(String),
}

#[derive(Default)]
struct State {
    /// What a request's head must contain, the fault, and how many more times it strikes.
    faults: Mutex<Vec<(String, Fault, usize)>>,
    requests: Mutex<Vec<String>>,
    is_oss: AtomicBool,
    is_stalling: AtomicBool,
}

pub struct Front {
    pub url: String,
    state: Arc<State>,
}

impl Front {
    pub fn start(server: &str) -> Front {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Front { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (state, server) = (Arc::downgrade(&front.state), server.trim_start_matches("http://").to_string());
        std::thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                let server = server.clone();
                std::thread::spawn(move || serve(client, &server, &state));
            }
        });
        front
    }

    pub fn fail(&self, matching: &str, fault: Fault, times: usize) {
        self.state.is_stalling.fetch_or(matches!(fault, Fault::Stall(_)), SeqCst);
        self.state.faults.lock().unwrap().push((matching.into(), fault, times));
    }

    pub fn heal(&self) {
        self.state.faults.lock().unwrap().clear();
        self.state.is_stalling.store(false, SeqCst);
    }

    /// From now on it takes the bucket from the host's name alone, pages by 100, and spells ETags in upper case.
    pub fn act_as_oss(&self) {
        self.state.is_oss.store(true, SeqCst);
    }

    /// The heads of the requests so far that contain the text.
    pub fn requests(&self, matching: &str) -> Vec<String> {
        self.state.requests.lock().unwrap().iter().filter(|head| head.contains(matching)).cloned().collect()
    }

    /// The names of the files that were downloaded since the last call, in order, each once.
    pub fn take_downloads(&self) -> Vec<String> {
        let requests = std::mem::take(&mut *self.state.requests.lock().unwrap());
        let paths =
            requests.iter().filter(|head| !head.contains("list-type")).filter_map(|head| head.split([' ', '?']).nth(1));
        paths
            .filter_map(|path| path.rsplit('/').next())
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.heal();
        // Wakes the listener, which then finds the state gone.
        self.state = Arc::default();
        TcpStream::connect(self.url.trim_start_matches("http://")).ok();
    }
}

pub fn read_head(stream: &mut impl BufRead) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    Some(head)
}

fn without(head: &str, names: &[&str]) -> String {
    let lines =
        head.trim_end().split("\r\n").filter(|line| !names.iter().any(|name| line.to_lowercase().starts_with(name)));
    lines.map(|line| format!("{line}\r\n")).collect()
}

fn refusal(status: u16, code: &str) -> String {
    refusal_with(status, code, code)
}

fn refusal_with(status: u16, code: &str, message: &str) -> String {
    let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    format!("HTTP/1.1 {status} Refused\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

/// `GET http://bucket.host/key`, as a proxy is asked, into what the real server understands.
fn from_oss(head: &str) -> Result<String, String> {
    let target = head.split(' ').nth(1).and_then(|target| url::Url::parse(target).ok());
    let (bucket, target) = target
        .and_then(|url| Some((url.host_str()?.split_once(".oss-")?.0.to_string(), url)))
        .ok_or(refusal(403, "SecondLevelDomainForbidden"))?;
    let page = if head.contains("list-type") { "&max-keys=100" } else { "" };
    let mut request = format!(
        "GET /{bucket}{}?{}{page} HTTP/1.1\r\nHost: 127.0.0.1\r\n",
        target.path(),
        target.query().unwrap_or_default()
    );
    for line in head.lines().filter(|line| line.starts_with("range") || line.starts_with("if-match")) {
        if line.starts_with("if-match") && line[8..] != line[8..].to_uppercase() {
            return Err(refusal(412, "PreconditionFailed"));
        }
        request += &format!("{}\r\n", line.to_lowercase());
    }
    Ok(request)
}

fn upper_case_etags(text: &str) -> String {
    let is_etag = |word: &str| word.len() >= 32 && word.as_bytes()[..32].iter().all(u8::is_ascii_hexdigit);
    text.split_inclusive([';', '"'])
        .map(|word| if is_etag(word) { word[..32].to_uppercase() + &word[32..] } else { word.into() })
        .collect()
}

fn serve(mut client: TcpStream, server: &str, state: &State) -> Option<()> {
    let head = read_head(&mut BufReader::new(&client))?;
    state.requests.lock().unwrap().push(head.clone());
    let fault =
        state.faults.lock().unwrap().iter_mut().find(|(matching, _, times)| *times > 0 && head.contains(matching)).map(
            |(_, fault, times)| {
                *times -= 1;
                fault.clone()
            },
        );
    let is_oss = state.is_oss.load(SeqCst);
    let request = match &fault {
        Some(Fault::Refuse(status, code)) => Err(refusal(*status, code)),
        Some(Fault::Deny(code, message)) => Err(refusal_with(403, code, message)),
        Some(Fault::Redirect(to)) => {
            Err(format!("HTTP/1.1 302 Found\r\nLocation: {to}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"))
        }
        _ if is_oss => from_oss(&head),
        _ => Ok(without(&head, &["connection:"])),
    };
    let accepts_gzip = head.contains("accept-encoding: gzip");
    let is_recoded = matches!((&fault, accepts_gzip), (Some(Fault::Unpack), false) | (Some(Fault::Pack), true));
    let request = match request {
        Ok(request) if is_recoded || matches!(fault, Some(Fault::IgnoreRange)) => without(&request, &["range:"]),
        Ok(request) => request,
        Err(answer) => return client.write_all(answer.as_bytes()).ok(),
    };

    let mut upstream = BufReader::new(TcpStream::connect(server).ok()?);
    upstream.get_mut().write_all(format!("{request}Connection: close\r\n\r\n").as_bytes()).ok()?;
    let (mut answer, mut body) = (read_head(&mut upstream)?, Vec::new());
    upstream.read_to_end(&mut body).ok()?;
    if is_oss {
        answer = upper_case_etags(&answer);
        body = if head.contains("list-type") { upper_case_etags(&String::from_utf8_lossy(&body)).into() } else { body };
    }
    if is_recoded && accepts_gzip {
        body = super::gzip(&body);
    } else if is_recoded {
        flate2::read::GzDecoder::new(&std::mem::take(&mut body)[..]).read_to_end(&mut body).ok()?;
    }
    if accepts_gzip && matches!(fault, Some(Fault::Pack | Fault::Unpack)) {
        answer = without(&answer, &[]) + "Content-Encoding: gzip\r\n\r\n";
    }
    if is_recoded || matches!(fault, Some(Fault::CutCleanly(_))) {
        answer = without(&answer, &["content-length:", "x-amz-checksum"]) + "\r\n";
    }
    let (first, rest) = match fault {
        Some(Fault::Cut(bytes) | Fault::CutCleanly(bytes)) => (&body[..bytes.min(body.len())], &[][..]),
        Some(Fault::Stall(bytes)) => body.split_at(bytes.min(body.len())),
        _ => (&body[..], &[][..]),
    };
    client.write_all(&[answer.as_bytes(), first].concat()).ok()?;
    while !rest.is_empty() && state.is_stalling.load(SeqCst) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    client.write_all(rest).ok()
}
