//! Reduction operations.

use crate::datatype::{plain_bytes, plain_element};
use crate::prelude::*;
use std::sync::OnceLock;
use tramline_datatype::{Element, Kernel, Op};
use tramline_runtime::coll::{Reduction, Vectors};

/// A reduction operation: a predefined one, or the program's function.
pub enum OpObject {
    Predefined(Op),
    User { function: Function, commutes: bool, proxy: OnceLock<Proxy> },
}

/// What calls a user's function whose type is not MPI's. It takes the vectors and their datatype.
type Proxy = Arc<dyn Fn(Vectors, DatatypeHandle) + Send + Sync>;

type UserFunction<Len> = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut Len, *mut DatatypeHandle);

/// The program's function, by the type of its count.
#[derive(Clone, Copy)]
pub enum Function {
    Int(UserFunction<c_int>),
    Large(UserFunction<Count>),
}

pub fn predefine() {
    for (handle, op) in [
        (MPI_SUM, Op::Sum),
        (MPI_PROD, Op::Prod),
        (MPI_MIN, Op::Min),
        (MPI_MAX, Op::Max),
        (MPI_LAND, Op::Land),
        (MPI_LOR, Op::Lor),
        (MPI_LXOR, Op::Lxor),
        (MPI_BAND, Op::Band),
        (MPI_BOR, Op::Bor),
        (MPI_BXOR, Op::Bxor),
        (MPI_MINLOC, Op::MinLoc),
        (MPI_MAXLOC, Op::MaxLoc),
        (MPI_REPLACE, Op::Replace),
        (MPI_NO_OP, Op::NoOp),
    ] {
        handle.install(OpObject::Predefined(op));
    }
}

impl OpHandle {
    /// This operation on items of `datatype`.
    #[inline(always)]
    pub fn reduction(self, datatype: DatatypeHandle) -> Result<Reduction> {
        let element = match plain_bytes(1, datatype) {
            Some(_) => Some(plain_element(datatype)),
            None => datatype.committed()?.element(),
        };
        if let (&OpObject::Predefined(op), Some(element)) = (&**self.get()?, element)
            && !matches!(op, Op::Replace | Op::NoOp)
            && let Some(kernel) = Kernel::find(op, element)
        {
            return Ok(Reduction::kernel(kernel, element));
        }
        self.unusual(datatype)
    }

    /// Has `call` run in place of the function that this operation was just created with, which it is given.
    #[cfg(any(mpich, openmpi))]
    pub fn set_proxy(
        self,
        call: impl Fn(Callback, Vectors, DatatypeHandle) + Send + Sync + 'static,
    ) -> Result<()> {
        if let OpObject::User { function: Function::Int(function), proxy, .. } = &**self.get()? {
            let function = Callback(*function as usize);
            proxy.get_or_init(|| Arc::new(move |vectors, ty| call(function, vectors, ty)));
        }
        Ok(())
    }

    #[inline(never)]
    fn unusual(self, datatype: DatatypeHandle) -> Result<Reduction> {
        let layout = &*datatype.committed()?;
        match (&**self.get()?, layout.element()) {
            (&OpObject::User { function, ref proxy, .. }, _) => {
                let bound = Bound { function, proxy: proxy.get().cloned(), datatype: datatype.retain()? };
                Ok(Reduction::user(Arc::new(move |vectors| bound.call(vectors)), layout))
            }
            (&OpObject::Predefined(op @ (Op::Replace | Op::NoOp)), _) => {
                fail!(MPI_ERR_OP, "the operation {op:?} is only for one-sided calls")
            }
            (&OpObject::Predefined(op), Some(element)) => {
                fail!(MPI_ERR_OP, "the operation {op:?} is not defined on elements of kind {element:?}")
            }
            // An empty type has nothing to combine, so any kernel serves.
            _ if layout.size() == 0 => Ok(Reduction::kernel(
                Kernel::find(Op::NoOp, Element::Byte).expect("it takes all"),
                Element::Byte,
            )),
            _ => fail!(
                MPI_ERR_OP,
                "a predefined operation needs a datatype that is made of one kind of element"
            ),
        }
    }
}

/// A user's function with the handle that it is called with, which stays valid even if the program frees it.
struct Bound {
    function: Function,
    proxy: Option<Proxy>,
    datatype: DatatypeHandle,
}

impl Bound {
    /// The runtime calls with pieces whose count fits an `int`.
    fn call(&self, vectors: Vectors) {
        let mut datatype = self.datatype.to_c();
        if let Some(proxy) = &self.proxy {
            return proxy(vectors, datatype);
        }
        let (left, right, items) = vectors.into_raw_parts();
        // SAFETY: the function is called as MPI says, on two buffers of that many items.
        unsafe {
            match self.function {
                Function::Int(function) => function(left, right, &mut (items as c_int), &mut datatype),
                Function::Large(function) => function(left, right, &mut (items as Count), &mut datatype),
            }
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // The call that freed the type has returned, so there is nobody to tell of a failure.
        if self.datatype.is_last() {
            let _ = crate::attributes::clear(self.datatype);
        }
        let _ = self.datatype.release();
    }
}

fn create(function: Option<Function>, commutes: c_int, out: Ptr<OpHandle>) -> Result<()> {
    let Some(function) = function else { fail!(MPI_ERR_ARG, "user_fn is a null pointer") };
    out.create(OpObject::User { function, commutes: commutes != 0, proxy: OnceLock::new() })
}

/// # Safety
/// `function` is an `MPI_User_function`, or a proxy is set before the operation is used.
pub unsafe fn op_create(function: Callback, commutes: c_int, out: Ptr<OpHandle>) -> Result<()> {
    // SAFETY: this is the type of `MPI_User_function`.
    create(unsafe { function.cast() }.map(Function::Int), commutes, out)
}

/// # Safety
/// `function` is an `MPI_User_function_c`.
pub unsafe fn op_create_c(function: Callback, commutes: c_int, out: Ptr<OpHandle>) -> Result<()> {
    // SAFETY: this is the type of `MPI_User_function_c`.
    create(unsafe { function.cast() }.map(Function::Large), commutes, out)
}

pub fn op_free(op: Ptr<OpHandle>) -> Result<()> {
    op.freeable()?;
    op.free()
}

pub fn op_commutative(op: OpHandle, out: Ptr<c_int>) -> Result<()> {
    out.set_flag(match **op.get()? {
        OpObject::Predefined(op) => !matches!(op, Op::Replace | Op::NoOp),
        OpObject::User { commutes, .. } => commutes,
    })
}

/// # Safety
/// `left` has as many items as `right`, of the same type.
pub unsafe fn reduce_local(left: Address, right: RecvBuf, op: OpHandle) -> Result<()> {
    let ty = right.datatype();
    let (mut left, right) = (buffer(left, right.items(), ty)?, right.checked()?);
    // SAFETY: both are buffers of the program's, of one length.
    unsafe {
        let _copy = crate::datatype::stage(&mut left, &right)?;
        Ok(op.reduction(ty)?.reduce_local(left, right)?)
    }
}
