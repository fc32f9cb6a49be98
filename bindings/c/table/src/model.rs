//! What the table says about each function and its parameters. The crate's front page has the notation.

use crate::c_type;

/// One file of `functions/`.
pub struct Chapter {
    pub title: &'static str,
    pub functions: Vec<Function>,
}

/// One C function, or the type of one callback.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name after `MPI_` or `MPIX_`.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    /// `None` for an error code that goes through an error handler.
    pub returns: Option<&'static str>,
    /// `None` unless the row has the flag `forms`.
    pub form: Option<Form>,
    /// Whether this is a large-count (`_c`) form.
    pub large: bool,
    pub fortran: Fortran,
    /// Whether it is outside the standard ABI.
    pub extra: bool,
    /// Whether its name starts with `MPIX_`.
    pub extension: bool,
    /// Whether it needs neither another rank nor the engine.
    pub local: bool,
    /// The function in `quick` that is tried first.
    pub quick: Option<String>,
    /// The path of the Rust function, or why there is none.
    pub implementation: Result<String, &'static str>,
}

/// One of the three forms of a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Blocking,
    Immediate,
    Persistent,
}

/// The Fortran interfaces that have a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fortran {
    /// `mpif.h`, `use mpi` and `use mpi_f08`.
    All,
    /// `use mpi_f08` alone, as for every large-count form.
    F08,
    /// `mpif.h` and `use mpi`, where an `Aint`, an attribute's value and a state are default `INTEGER`s.
    Mpi1,
    None,
}

/// How a Fortran procedure gives its result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FortranResult {
    /// It is a subroutine with a last argument `ierror`.
    Ierror,
    /// It is a function of this C type.
    Value(&'static str),
    /// It is a subroutine without `ierror`.
    None,
}

/// One parameter of a function or a callback.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The standard's name, which is also Fortran's keyword.
    pub name: &'static str,
    pub constant: bool,
    /// The C type, without `MPI_`, stars or brackets.
    pub ty: &'static str,
    pub stars: usize,
    /// Whether C declares it with `[]`. Some arrays are declared as pointers: see `length`.
    pub brackets: bool,
    /// The second dimension, as in `ranges[][3]`.
    pub columns: Option<usize>,
    /// What the value is, or each item of an array.
    pub kind: Kind,
    pub direction: Direction,
    /// Whether the call frees the object that this names, and sets it to the null value.
    pub freed: bool,
    /// How many items an array has. `None` for anything that is not an array.
    pub length: Option<Length>,
    /// How many items of an output array are written, if that may be fewer than `length`.
    pub filled: Option<Length>,
    /// The most bytes that C writes to an output string, with the terminator.
    pub max_bytes: Option<Length>,
    /// Whether Fortran drops a string's leading blanks as well as its trailing ones.
    pub trim: bool,
    pub lifetime: Lifetime,
    /// The constants, after `MPI_`, that may stand in place of an address.
    pub sentinels: Vec<&'static str>,
    /// When it has a meaningful value. `None` for always.
    pub condition: Option<Condition>,
    /// Whether Fortran leaves it out.
    pub c_only: bool,
}

/// What a value means, beyond its C type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// An `int`, `Aint`, `Count`, `Offset`, `Fint` or enumeration.
    Integer,
    /// A rank whose special values reach the implementation as the runtime spells them.
    Rank,
    /// A tag whose special values reach the implementation as the runtime spells them.
    Tag,
    /// An `int` in C and a `LOGICAL` in Fortran.
    Logical,
    /// A position in an array, or `MPI_UNDEFINED`. C counts from 0 and Fortran from 1.
    Index,
    Handle,
    /// A handle of `MPI_T`.
    ToolHandle,
    /// The address of a handle whose type the variable or event decides.
    AnyHandle,
    Status,
    String,
    /// A list of strings that ends with a null pointer in C, and with a blank string in Fortran.
    StringList,
    /// A choice buffer: memory of any type.
    Choice,
    /// A choice buffer of which only the address is used.
    Location,
    /// An attribute's value: a `void *` in C and an address-sized integer in Fortran. As an output, C
    /// passes the address of one.
    Attribute,
    /// A value that is handed back to a callback: a `void *` in C and an address-sized integer in Fortran.
    State,
    /// Where to store the address of MPI's memory: a `TYPE(C_PTR)`, or outside `mpi_f08` also an
    /// address-sized integer.
    Pointer,
    /// Where to store a detached buffer's address: a `TYPE(C_PTR)` in `mpi_f08`, and an unused choice
    /// buffer in the older interfaces.
    BufferPointer,
    /// The address of a Fortran `LOGICAL`, whose bits are not converted.
    FortranLogical,
    /// A function whose type is in `callbacks.txt`.
    Callback,
}

/// Which way a value travels, as the called function sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// What gives a number of items or bytes. The names are those of other parameters, except in `Constant`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// An integer's value: before the call, or in [`Parameter::filled`] after it.
    Value(&'static str),
    /// One more than an integer's value.
    ValuePlusOne(&'static str),
    /// A constant, after `MPI_`.
    Constant(&'static str),
    /// The size of a communicator's local group.
    Size(&'static str),
    /// The size of an intercommunicator's remote group, or of any other communicator.
    Peers(&'static str),
    /// How many neighbours this rank receives from, in any kind of topology.
    Indegree(&'static str),
    /// How many neighbours this rank sends to, in any kind of topology.
    Outdegree(&'static str),
    /// How many dimensions a Cartesian communicator has.
    Ndims(&'static str),
    /// How many datatypes a datatype's envelope counts.
    Datatypes(&'static str),
    /// The sum of an array's items.
    Sum(&'static str),
    /// An array's last item, or 0 if it is empty.
    Last(&'static str),
    /// The items before a null pointer in C, or before a blank string in Fortran.
    Terminated,
}

/// How long MPI uses the memory that a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifetime {
    Call,
    /// Until the call's request is complete or, if it is persistent, freed.
    Request,
    /// Across other calls: for an epoch, a split collective, or the life of a window or an attachment.
    Async,
}

/// When a parameter has a meaningful value. At other times it must be neither read nor written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// The call set this logical output to true.
    Flag(&'static str),
    /// The caller is the root that this parameter names. On an intercommunicator it passed `MPI_ROOT`.
    Root(&'static str),
    /// The buffer that may be `MPI_IN_PLACE` is not.
    NotInPlace,
}

impl Parameter {
    /// How many pointers lead to the value.
    pub fn depth(&self) -> usize {
        self.stars + usize::from(self.brackets)
    }

    /// Whether Fortran declares it `ASYNCHRONOUS`, and so must not pass a temporary copy.
    pub fn is_asynchronous(&self) -> bool {
        self.lifetime != Lifetime::Call || self.kind == Kind::Location
    }

    fn declaration(&self) -> String {
        let constant = if self.constant { "const " } else { "" };
        let brackets = if self.brackets { "[]" } else { "" };
        let columns = self.columns.map(|n| format!("[{n}]")).unwrap_or_default();
        format!("{constant}{} {}{}{brackets}{columns}", c_type(self.ty), "*".repeat(self.stars), self.name)
    }
}

impl Function {
    /// What its name starts with, where that of a standard function starts with `standard`: `MPI` or `PMPI`.
    pub fn prefix(&self, standard: &str) -> String {
        format!("{standard}{}", if self.extension { "X" } else { "" })
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|p| p.name == name)
    }

    /// The parameter whose object the function frees.
    pub fn freed(&self) -> Option<&Parameter> {
        self.parameters.iter().find(|p| p.freed)
    }

    /// The C declaration of this function under `name`, with no semicolon.
    pub fn declaration(&self, name: &str) -> String {
        let parameters = self.parameters.iter().map(Parameter::declaration);
        let list: Vec<_> = parameters.chain(self.variadic.then(|| "...".into())).collect();
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        format!("{} {name}({list})", c_type(self.returns.unwrap_or("int")))
    }

    /// The name, after `MPI_`, by which Fortran calls this function. A large-count form overloads the plain
    /// name, unless it takes a callback: Fortran cannot tell two procedures apart by that alone.
    pub fn fortran_name(&self) -> &str {
        let overloads = self.parameters.iter().all(|p| p.kind != Kind::Callback);
        self.name.strip_suffix("_c").filter(|_| overloads).unwrap_or(&self.name)
    }

    pub fn fortran_result(&self) -> FortranResult {
        match self.returns {
            Some("void") => FortranResult::None,
            // `MPI_Pcontrol` has no `ierror`.
            _ if self.variadic => FortranResult::None,
            None | Some("int") => FortranResult::Ierror,
            Some(ty) => FortranResult::Value(ty),
        }
    }
}
