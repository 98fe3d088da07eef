//! Running the real binary.

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub fn faro(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_faro"));
    command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("FARO_")) {
        command.env_remove(name);
    }
    command
}

/// What a command that has ended said.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    /// Asserts the exit code, and that it said all of `words` on either stream.
    #[track_caller]
    pub fn expect(self, code: i32, words: &[&str]) -> Self {
        let missing: Vec<_> =
            words.iter().filter(|&word| !self.out.contains(word) && !self.err.contains(word)).collect();
        assert!(
            self.code == code && missing.is_empty(),
            "code {}, missing {missing:?}:\n{}{}",
            self.code,
            self.out,
            self.err
        );
        self
    }
}

/// Asserts that the command exits with `code` and one error, which names all of `causes`.
#[track_caller]
pub fn assert_fails(args: &[&str], code: i32, causes: &[&str]) {
    let said = run(&mut faro(args)).expect(code, &[]).err;
    assert!(said.matches("error:").count() == 1 && causes.iter().all(|cause| said.contains(cause)), "{said}");
}

/// A process that is killed when dropped.
pub struct Running {
    pub child: Child,
    pub log: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, log }
    }

    /// A worker on `dir`, and its address.
    pub fn worker(dir: &Path, flags: &[&str]) -> (Self, String) {
        let args = [&["worker", "--listen", "127.0.0.1:0", "--dir", dir.to_str().unwrap()], flags].concat();
        let mut worker = Self::start(faro(&args));
        let address = worker.address();
        (worker, address)
    }

    /// Waits for a worker to say where it listens.
    pub fn address(&mut self) -> String {
        self.log.find_map(|line| Some(line.ok()?.split_once("is listening on ")?.1.to_owned())).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Waits until `dir` has data files, or has none.
pub fn await_data(dir: &Path, present: bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while dir.read_dir().unwrap().any(|file| file.unwrap().path().extension().unwrap() == "data") != present {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(5));
    }
}
