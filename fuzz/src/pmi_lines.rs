//! PMI-1. The input is text, which the server reads as requests and the client as replies and news.
//!
//! The server answers with one line, and gives back just what was put. Whatever the client is told, it asks
//! only what the server understands, and the addresses that it reports were in the replies.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use tramline_bootstrap::{Action, Bootstrap, HostMap, Job, Line, ProcessName, Server};

pub fn run(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    server(&text) | client(bytes, &text)
}

fn server(text: &str) -> bool {
    let [mut here, mut there] =
        [(); 2].map(|()| Server::new("job".into(), &HostMap::from_hosts(&[0, 1]).unwrap()));
    let mut model = HashMap::from([("PMI_process_mapping".to_owned(), "(vector,(0,2,1))".to_owned())]);
    for request in text.split_inclusive('\n').map(|line| Line(line.into())) {
        let reply = match here.handle(0, &request) {
            Action::Reply(reply) | Action::Join(reply) | Action::Finalize(reply) => Line(reply),
            Action::Refuse(why) => {
                assert!(why.len() < 1000 && !why.contains(char::is_control));
                continue;
            }
            Action::Barrier
            | Action::Abort { .. }
            | Action::Listen
            | Action::Explained
            | Action::Request(..)
            | Action::Connected(_)
            | Action::Stall(_) => continue,
        };
        assert!(reply.0.starts_with("cmd=") && reply.0.find('\n') == Some(reply.0.len() - 1));
        let (key, is_granted) = (request.get("key"), reply.get("rc") == Some("0"));
        match request.get("cmd") {
            Some("put") if is_granted => {
                model.insert(key.unwrap().into(), request.get("value").unwrap().into());
            }
            Some("get") => {
                let expected = key.and_then(|key| model.get(key)).map(String::as_str);
                assert_eq!(reply.get("value").filter(|_| is_granted), expected);
            }
            _ => {}
        }
    }
    there.learn(here.take_fresh());
    for (key, value) in &model {
        let reply = there.handle(0, &Line(format!("cmd=get key={key}\n")));
        assert!(matches!(reply, Action::Reply(reply) if reply.ends_with(&format!(" value={value}\n"))));
    }
    model.len() > 1
}

fn client(bytes: &[u8], text: &str) -> bool {
    let (mut launcher, socket) = UnixStream::pair().unwrap();
    // Nobody reads the requests until the end, so a full socket must be an error.
    socket.set_nonblocking(true).unwrap();
    launcher.write_all(&bytes[..bytes.len().min(16 << 10)]).unwrap();
    launcher.shutdown(Shutdown::Write).unwrap();
    let Ok(job) = Job::over(socket, 0, 2) else { return false };
    let look_up = |round, rank| job.look_up(round, &ProcessName { rank, ..job.name().clone() });
    let addresses =
        job.publish(Some(&[0x5a; 40])).and_then(|round| Ok([look_up(round, 0)?, look_up(round, 1)?]));
    if let Ok(Some(hosts)) = job.hosts() {
        assert!((0..2).all(|rank| hosts.ranks_on(hosts.host_of(rank)).any(|other| other == rank)));
    }
    let _ = job.barrier().and_then(|()| job.finalize());
    if let Ok(Some(listener)) = job.listen() {
        for news in std::iter::from_fn(|| listener.events()).flatten() {
            let line = news.line();
            assert_eq!(line.find('\n'), Some(line.len() - 1), "news is one line, whatever its cause holds");
        }
    }
    drop(job);

    let (mut requests, mut server) =
        (String::new(), Server::new("job".into(), &HostMap::from_hosts(&[0, 0]).unwrap()));
    // If replies were left unread, this ends with a reset, after the last request.
    let _ = launcher.read_to_string(&mut requests);
    for request in requests.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        assert!(!matches!(server.handle(0, &Line(request.into())), Action::Refuse(_)), "{request}");
    }
    let Ok(addresses) = addresses else { return false };
    for address in addresses {
        let mut replies = text.chars().map(|letter| letter.to_ascii_lowercase());
        assert!(hex::encode(address).chars().all(|digit| replies.any(|letter| letter == digit)));
    }
    true
}
