//! Stands where `tramline-runtime` and `tramline-providers` will be. No job can start.
#[derive(Clone, Copy, Debug)]
pub enum Class {
    Buffer,
    Count,
    Type,
    Tag,
    Comm,
    Rank,
    Request,
    Root,
    Group,
    Op,
    Topology,
    Dims,
    Arg,
    Truncate,
    Other,
    Intern,
    ProcFailed,
    NoMem,
    Win,
    RmaRange,
    RmaSync,
}
pub struct Error;
impl Error {
    pub fn class(&self) -> Class {
        Class::Other
    }
}
impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the runtime is not implemented")
    }
}
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub len: usize,
    pub cancelled: bool,
}
#[derive(Clone)]
pub struct Group(Vec<u32>);
impl Group {
    pub fn new(ranks: Vec<u32>) -> Group {
        Group(ranks)
    }
    pub fn size(&self) -> usize {
        self.0.len()
    }
}
pub struct Comm(std::convert::Infallible);
impl Comm {
    pub fn rank(&self) -> usize {
        match self.0 {}
    }
    pub fn size(&self) -> usize {
        match self.0 {}
    }
    pub fn group(&self) -> &Group {
        match self.0 {}
    }
}
pub struct Runtime(std::convert::Infallible);
impl Runtime {
    pub fn size(&self) -> usize {
        match self.0 {}
    }
    pub fn appnum(&self) -> usize {
        match self.0 {}
    }
    pub fn world(&self) -> Comm {
        match self.0 {}
    }
    pub fn own(&self) -> Comm {
        match self.0 {}
    }
    pub fn finalize(&self) -> Result<(), Error> {
        match self.0 {}
    }
    pub fn abort(&self, _: i32, _: &str) -> ! {
        match self.0 {}
    }
}
pub fn start(_: &tramline_settings::Settings) -> Result<Runtime, Error> {
    Err(Error)
}
