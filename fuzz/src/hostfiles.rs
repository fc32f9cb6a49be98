//! Lists of hosts. The input is text, read as a hostfile, as `-hosts`, and as Slurm's two variables.
//!
//! A result names each host once, is safe as arguments of `ssh`, and survives being written out. A file
//! gives the same result however it was saved, and an error names its first bad line.

use std::collections::HashSet;

use tramline_launcher::hosts::{Host, parse_file, parse_list, parse_slurm};

fn check(hosts: &[Host]) {
    let names: HashSet<_> = hosts.iter().map(|host| host.name.to_ascii_lowercase()).collect();
    assert!(!hosts.is_empty() && names.len() == hosts.len());
    for Host { name, slots } in hosts {
        assert!(*slots > 0 && !name.is_empty() && !name.starts_with('-'));
        assert!(name.chars().all(|c| c.is_ascii_graphic() && !"\"'`$&|;<>()*?!#\\~{}[]".contains(c)));
    }
    let mpich: Vec<_> = hosts.iter().map(|host| format!("[{}]:{}", host.name, host.slots)).collect();
    assert_eq!(parse_list(&mpich.join(",")).as_deref(), Ok(hosts));
    let open_mpi: String = hosts.iter().map(|host| format!("{} slots={}\n", host.name, host.slots)).collect();
    if !open_mpi.contains(':') {
        assert_eq!(parse_file(&open_mpi).as_deref(), Ok(hosts));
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
    if let Some(index) = lines.iter().position(is_bad) {
        assert!(file.as_ref().is_err_and(|why| why.starts_with(&format!("line {}:", index + 1))));
    }

    let (nodes, tasks) = text.split_once('\n').unwrap_or((&text, "1"));
    // Thousands of nodes are valid, and rightly take time and memory.
    let is_large = tasks.as_bytes().windows(4).any(|four| four.iter().all(u8::is_ascii_digit));
    let slurm = (!is_large && tasks.len() < 40).then(|| parse_slurm(nodes, tasks.trim_end()));
    let results: Vec<_> = [file, parse_list(&text)].into_iter().chain(slurm).flatten().collect();
    results.iter().for_each(|hosts| check(hosts));
    results.iter().any(|hosts| hosts.len() > 1)
}
