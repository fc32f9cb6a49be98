use super::*;

fn with(name: &str, value: &str) -> Result<Settings, Error> {
    Settings::from_lookup(|asked| (asked == name).then(|| value.into()))
}

#[test]
fn values_are_read_as_people_write_them() {
    let only = Choice::Only(vec![ProviderName::Udp, ProviderName::Shm]);
    assert_eq!(with("TRAMLINE_PROVIDER", " UDP, shm,udp\r").unwrap().provider, only);
    for (text, bytes) in
        [("0", 0), ("100", 100), ("16k", 16384), ("16 KiB", 16384), ("1MB", 1 << 20), ("8G", 8 << 30)]
    {
        assert_eq!(with("TRAMLINE_EAGER_LIMIT", text).unwrap().eager_limit, Some(bytes), "{text}");
    }
    assert_eq!(with("TRAMLINE_PEER_TIMEOUT", "2.5s").unwrap().peer_timeout, Duration::from_millis(2500));
    assert!(!with("TRAMLINE_SINGLE_COPY", "Off").unwrap().single_copy);
    assert_eq!(with("TRAMLINE_INTERFACE", "fd00::/64").unwrap().interface.unwrap(), "fd00::/64");
    for (text, source) in [("None", Source::None), ("off", Source::None), ("AUTO", Source::Auto)] {
        assert_eq!(with("TRAMLINE_PROFILE", text).unwrap().profile, source);
    }
    assert_eq!(with("TRAMLINE_LOG", "").unwrap(), Settings::default());
}

#[test]
fn a_wrong_value_is_refused_with_the_valid_ones() {
    for (name, values, valid) in [
        ("TRAMLINE_PROVIDER", &["tcp", "shm,", "auto,shm"][..], "shm, udp, verbs, ofi"),
        ("TRAMLINE_EAGER_LIMIT", &["-1", "K", "1.5M", "1T", "99999999999999G"], "16K"),
        ("TRAMLINE_PEER_TIMEOUT", &["0", "nan", "inf", "-3", "1m"], "seconds"),
        ("TRAMLINE_INTERFACE", &["10.0.0.0/33", "eth0/8", "a b"], "subnet"),
        ("TRAMLINE_PORTS", &["0", "80-90", "3000-2000", "2000-70000", "2000-", "2000,2001"], "20000-20999"),
        ("TRAMLINE_FAN_OUT", &["0", "-1", "many"], "from 1 up"),
        ("TRAMLINE_LOG", &["loud"], "off, warn, info or debug"),
        ("TRAMLINE_STATS", &["2"], "1 or 0"),
    ] {
        for value in values {
            let text = with(name, value).unwrap_err().to_string();
            assert!(text.contains(name) && text.contains(value) && text.contains(valid), "{text}");
        }
    }
}

#[test]
fn variables_carry_every_setting_to_a_new_process() {
    let changed = Settings {
        provider: Choice::Only(vec![ProviderName::Ofi, ProviderName::Verbs]),
        interface: Some("eth1".into()),
        eager_limit: Some(3 << 10),
        peer_timeout: Duration::from_millis(1250),
        ports: Ports::parse("2000 : 2009").unwrap(),
        fan_out: 3,
        deadlock: OnDeadlock::Report,
        single_copy: false,
        profile: Source::File("/a b/None".into()),
        log: Level::Debug,
        stats: true,
    };
    for settings in [changed, Settings::default()] {
        let variables = settings.variables();
        let lookup = |name: &str| variables.iter().find(|(n, _)| *n == name).map(|(_, value)| value.into());
        assert_eq!(Settings::from_lookup(lookup).unwrap(), settings);
    }
}

#[test]
fn names_are_checked() {
    let mut settings = Settings::default();
    settings.set("eager_limit", "2K").unwrap();
    assert_eq!(settings.eager_limit, Some(2048));
    assert!(settings.set("eagre_limit", "1").unwrap_err().to_string().contains("mean TRAMLINE_EAGER_LIMIT?"));
    assert!(warning("TRAMLINE_PROVIDERS").unwrap().contains("did you mean TRAMLINE_PROVIDER?"));
    assert!(warning("tramline_log").unwrap().contains("did you mean TRAMLINE_LOG?"));
    assert!(warning("TRAMLINE_SOMETHING_ELSE").unwrap().contains("tramline info"));
    assert_eq!((warning("TRAMLINE_CXX"), warning("PATH")), (None, None));
}
