//! Lists of hosts. The input is text, read as a hostfile, as `-hosts`, and as the variables of Slurm and LSF.
//!
//! A result is safe as arguments of `ssh`, and survives being written out. A file gives the same result however it
//! was saved, and an error names its first bad line.

use tramline_launcher::hosts::{Host, Scheduler, parse_entries, parse_file, parse_slurm};

fn check(hosts: &[Host]) {
    assert!(!hosts.is_empty());
    for Host { name, slots, .. } in hosts {
        assert!(*slots > 0 && name.split('@').all(|part| !part.is_empty() && !part.starts_with('-')));
        assert!(name.chars().all(|c| c.is_ascii_graphic() && !"\"'`$&|;<>()*?!#\\~{}[]".contains(c)));
    }
    let plain: Vec<_> = hosts.iter().map(|host| Host::new(&host.name, host.slots).unwrap()).collect();
    let mpich: Vec<_> = hosts.iter().map(|host| format!("[{}]:{}", host.name, host.slots)).collect();
    assert_eq!(parse_entries(&mpich.join(",")).as_ref(), Ok(&plain));
    let open_mpi: String = hosts.iter().map(|host| format!("{} slots={}\n", host.name, host.slots)).collect();
    if !open_mpi.contains(':') {
        assert_eq!(parse_file(&open_mpi), Ok(plain));
    }
}

pub fn run(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (file, clean) = (parse_file(&text), text.replace('\u{feff}', "").replace("\r\n", "\n"));
    let lines: Vec<_> = clean.split(['\n', '\r']).collect();
    let saved: String =
        lines.iter().map(|line| format!("\t{} # a:1\r\n", line.replace(' ', " \t"))).collect();
    assert_eq!(parse_file(&format!("\u{feff}# b\r\n\r\n{saved}")).ok(), file.clone().ok());
    let is_bad = |line: &&str| parse_file(line).is_err_and(|why| why.starts_with("line 1:"));
    if let Some(index) = lines.iter().position(is_bad).filter(|_| !clean.contains("/*")) {
        assert!(file.as_ref().is_err_and(|why| why.starts_with(&format!("line {}:", index + 1))));
    }

    let (nodes, tasks) = text.split_once('\n').unwrap_or((&text, "1"));
    // Thousands of nodes are valid, and rightly take time and memory.
    let is_large = tasks.as_bytes().windows(4).any(|four| four.iter().all(u8::is_ascii_digit));
    let slurm = (!is_large && tasks.len() < 40).then(|| parse_slurm(nodes, tasks.trim_end()));
    let lsf = |variable| Scheduler::Lsf.hosts(|name| (name == variable).then(|| text.to_string()));
    let results = [file, parse_entries(&text), lsf("LSB_MCPU_HOSTS"), lsf("LSB_HOSTS")];
    let results: Vec<_> = results.into_iter().chain(slurm).flatten().collect();
    results.iter().for_each(|hosts| check(hosts));
    results.iter().any(|hosts| hosts.len() > 1)
}
