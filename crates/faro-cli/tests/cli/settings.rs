//! Settings from flags, variables and a file, and the forms of the log.

use crate::support::{Ran, Running, faro, run};

/// Shows the settings of a worker that has this file, these variables and these flags.
fn show(file: &str, variables: &[(&str, &str)], flags: &[&str]) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("etc")).unwrap();
    std::fs::write(dir.path().join("etc/faro.toml"), file).unwrap();
    let mut command = faro(&[&["worker", "--show-settings"], flags].concat());
    run(command.current_dir(&dir).env("FARO_CONFIG", "etc/faro.toml").envs(variables.iter().copied()))
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let file = "dir = ['/a', '/b']\nmemory = '2GiB'\nlease = '2m'\nzone = 'z2'\ninsecure = true\nlog = 'warn'";
    let variables = [("FARO_MEMORY", "3GiB"), ("FARO_LEASE", "3m"), ("FARO_INSECURE", "False"), ("FARO_ZONE", "")];
    let shown = show(file, &variables, &["--memory", "4GiB"]);
    let words = shown.out.split_whitespace().collect::<Vec<_>>().join(" ");
    for line in [
        r#"memory = "4GiB" # the command line"#,
        r#"lease = "3m" # FARO_LEASE"#,
        r#"zone = "z2" # zone in etc/faro.toml, line 4"#,
        r#"dir = ["/a", "/b"] # dir in etc/faro.toml, line 1"#,
        r#"insecure = "false" # FARO_INSECURE"#,
        r#"log = "warn""#,
        r#"flush-after = "30s" # the default"#,
    ] {
        assert!(words.contains(line), "{line}: {shown:?}");
    }
    show(file, &[("FARO_DIR", "/c, /d,")], &[]).expect(0, &[r#"dir = ["/c", "/d"]"#]);
    show(file, &[("FARO_DIR", "/c")], &["--dir", "/e,f"]).expect(0, &[r#"dir = ["/e,f"]"#]);
}

#[test]
fn a_file_is_read_as_people_type_it() {
    let file =
        "\u{feff}# The worker\r\n\r\nDir = ' data '\r\nFLUSH_AFTER = \"5 Min\"  \r\nthreads = 2\r\ninsecure = 'Yes'";
    show(file, &[], &[]).expect(0, &[r#"["etc/data"]"#, r#"flush-after = "5 Min""#, r#"threads = "2""#, r#""true""#]);
}

#[test]
fn a_bad_setting_names_its_source_and_the_fix() {
    for (file, cause) in [
        ("\nmemroy = '1g'", "memroy in etc/faro.toml, line 2, is not a setting; did you mean memory?"),
        ("dirs = ['/a']", "did you mean dir?"),
        ("memory = 'lots'", "'lots' for 'memory in etc/faro.toml, line 1': expected a size"),
        ("\n\nmemory = 4GiB", "line 3"),
        ("lease = 300", "with its unit"),
        ("zone = ['a', 'b']", "takes one value"),
        ("[worker]\nmemory = '1g'", "begins a section"),
        ("dir-cap = '1g'\ndir_cap = '2g'", "repeats dir-cap"),
        ("insecure = 'maybe'", "true or false"),
        ("dir = '~/faro'", "write the whole path"),
    ] {
        show(file, &[], &["--dir", "/a"]).expect(2, &[cause]);
    }
    show("", &[("FARO_MEMROY", "1g")], &["--dir", "/a"]).expect(2, &["FARO_MEMROY", "did you mean FARO_MEMORY?"]);
    show("", &[("FARO_LEASE", "soon")], &["--dir", "/a"]).expect(2, &["'soon' for 'FARO_LEASE'"]);
    show("", &[], &["--config", "missing.toml"]).expect(2, &["cannot read the settings in missing.toml"]);
}

#[test]
fn variables_that_belong_to_others_stop_no_worker() {
    let links = ["SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT", "PORT_7700_TCP_ADDR", "HTTP_PORT", "DIR_SERVICE_HOST"];
    let links = links.map(|name| format!("FARO_{name}"));
    let variables = links.each_ref().map(|name| (name.as_str(), "tcp://faro:7700"));
    assert_eq!(show("dir = '/a'", &variables, &[]).expect(0, &[]).err, "");
    show("dir = '/a'", &[("FARO_HOME", "/opt/faro")], &[]).expect(0, &["FARO_HOME is not a setting, and is ignored"]);
}

#[test]
fn a_log_line_is_one_line_of_text_or_json_whatever_is_in_it() {
    let hostile = [("FARO_X\n\x1b[2J\u{9b}\u{202e}", "1")];
    let text = show("dir = '/a'", &hostile, &[]).err;
    let json = show("dir = '/a'\nlog-format = 'JSON'", &hostile, &[]).err;
    for line in [&text, &json] {
        assert!(line.strip_suffix('\n').unwrap().chars().all(|c| c == ' ' || c.is_ascii_graphic()), "{line:?}");
    }
    let event: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(event["level"] == "WARN" && event["message"].as_str().unwrap().contains("\u{202e}"), "{event}");

    let failed = run(&mut faro(&["--log-format=json", "worker", "--dir", "/dev/null"])).expect(1, &["/dev/null"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&failed.err).unwrap()["level"], "ERROR");
}

#[test]
fn a_worker_and_a_command_run_on_variables_alone() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = faro(&["worker"]);
    command.env("FARO_DIR", dir.path()).env("FARO_LISTEN", "127.0.0.1:0");
    let mut worker = Running::start(command);
    let address = worker.address();
    run(faro(&["bench", "--size", "1m"]).env("FARO_CLUSTER", address)).expect(0, &["came back intact"]);
}

#[test]
fn shells_get_completions_and_a_closed_pipe_is_no_failure() {
    for shell in ["bash", "zsh", "Fish"] {
        run(&mut faro(&["completions", shell])).expect(0, &["flush-after"]);
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(faro(&["completions", "bash"]).stdout(writer)).expect(0, &[]).err, "");
}
