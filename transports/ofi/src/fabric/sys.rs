//! The parts of libfabric's ABI that we use. A test compares all of it with the real headers.
//!
//! libfabric grows a structure only at its end. So a structure that the library allocates is declared
//! up to the last field that we need, and one that we allocate is followed by spare zeroes.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*
        #[cfg(test)]
        pub const CONSTANTS: &[(&str, i128)] = &[$((stringify!($name), $name as i128)),*];
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)] #[derive(Clone, Copy)] pub struct $name { $(pub $field: $type,)* })*
        /// Structure, field, offset and size.
        #[cfg(test)]
        pub const FIELDS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_READ: u64 = 1 << 8;
    FI_WRITE: u64 = 1 << 9;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_WRITE: u64 = 1 << 13;
    FI_REMOTE_CQ_DATA: u64 = 1 << 17;
    FI_COMPLETION: u64 = 1 << 24;
    FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_ASYNC_IOV: u64 = 1 << 57;
    FI_CONTEXT: u64 = 1 << 59;
    FI_ADDR_UNSPEC: u64 = u64::MAX;
    FI_MR_BASIC: c_int = 1;
    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_SOCKADDR: u32 = 1;
    FI_SOCKADDR_IN6: u32 = 3;
    FI_ADDR_STR: u32 = 9;
    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_PROGRESS_MANUAL: c_int = 2;
    FI_RM_ENABLED: c_int = 2;
    FI_CQ_FORMAT_DATA: c_int = 3;
    FI_WAIT_NONE: c_int = 0;
    FI_WAIT_FD: c_int = 3;
    FI_GETWAIT: c_int = 5;
    FI_ENABLE: c_int = 6;
    FI_EAGAIN: c_int = libc::EAGAIN;
    FI_ENODATA: c_int = libc::ENODATA;
    FI_EAVAIL: c_int = 259;
}

pub type Ptr = *mut c_void;
type Unused = usize;

structures! {
    fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Ptr, dest_addr: Ptr, handle: Ptr, tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    fi_tx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize, size: usize,
    }
    fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize,
        size: usize,
    }
    fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize, }
    fi_domain_attr {
        domain: Ptr, name: *mut c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize, cq_data_size: usize,
    }
    fi_fabric_attr { fabric: Ptr, name: *mut c_char, prov_name: *mut c_char, }

    fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Ptr, map_addr: Ptr, flags: u64,
    }
    fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int,
        wait_set: Ptr,
    }
    fi_cq_data_entry { op_context: Ptr, flags: u64, len: usize, buf: Ptr, data: u64, }
    fi_cq_err_entry {
        op_context: Ptr, flags: u64, len: usize, buf: Ptr, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Ptr, err_data_size: usize,
    }
    fi_context2 { internal: [usize; 8], }
    fi_rma_iov { addr: u64, len: usize, key: u64, }
    fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *mut Ptr, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Ptr, data: u64,
    }

    fid { fclass: usize, context: Ptr, ops: *const fi_ops, }
    fid_fabric { fid: fid, ops: *const fi_ops_fabric, }
    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr, }
    fid_av { fid: fid, ops: *const fi_ops_av, }
    fid_cq { fid: fid, ops: *const fi_ops_cq, }
    fid_mr { fid: fid, mem_desc: Ptr, key: u64, }
    fid_ep { fid: fid, ops: Ptr, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma, }

    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Ptr) -> c_int,
    }
    fi_ops_fabric {
        size: usize,
        domain: unsafe extern "C" fn(*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Ptr) -> c_int,
        passive_ep: Unused, eq_open: Unused, wait_open: Unused,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }
    fi_ops_domain {
        size: usize,
        av_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_av_attr, *mut *mut fid_av, Ptr) -> c_int,
        cq_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_cq_attr, *mut *mut fid_cq, Ptr) -> c_int,
        endpoint: unsafe extern "C" fn(*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Ptr) -> c_int,
    }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut fid, Ptr, usize, u64, u64, u64, u64, *mut *mut fid_mr, Ptr) -> c_int,
    }
    fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const c_void, usize, *mut u64, u64, Ptr) -> c_int,
        insertsvc: Unused, insertsym: Unused,
        remove: unsafe extern "C" fn(*mut fid_av, *mut u64, usize, u64) -> c_int,
    }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, Ptr, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    fi_ops_cm { size: usize, setname: Unused, getname: unsafe extern "C" fn(*mut fid, Ptr, *mut usize) -> c_int, }
    fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, Ptr, usize, Ptr, u64, Ptr) -> isize,
        recvv: Unused, recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, Ptr, usize, Ptr, u64, Ptr) -> isize,
        sendv: Unused, sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const c_void, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize, read: Unused, readv: Unused,
        readmsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
        write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
}

/// A structure that we allocate, with room for the fields of later versions.
#[repr(C)]
pub struct Padded<T>(pub T, [u64; 16]);

impl<T: Copy> Padded<T> {
    /// # Safety
    /// All zeroes must be a valid `T`.
    pub unsafe fn zeroed() -> Self {
        // SAFETY: the caller says that zeroes are a `T`, and the padding is integers.
        unsafe { std::mem::zeroed() }
    }

    pub fn as_mut_ptr(&mut self) -> *mut T {
        std::ptr::from_mut(self).cast()
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::process::Command;

    use super::*;

    /// The structures that we allocate with no spare room.
    const WHOLE: [(&str, usize); 4] = [
        ("fi_cq_data_entry", size_of::<fi_cq_data_entry>()),
        ("fi_context2", size_of::<fi_context2>()),
        ("fi_rma_iov", size_of::<fi_rma_iov>()),
        ("fi_msg_rma", size_of::<fi_msg_rma>()),
    ];
    const PADDED: [(&str, usize); 3] = [
        ("fi_av_attr", size_of::<Padded<fi_av_attr>>()),
        ("fi_cq_attr", size_of::<Padded<fi_cq_attr>>()),
        ("fi_cq_err_entry", size_of::<Padded<fi_cq_err_entry>>()),
    ];

    /// Has the C compiler judge each claim. `CPATH` picks other headers.
    fn compile(claims: &[String]) -> Result<(), String> {
        let mut text = String::new();
        for header in ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_eq", "fi_errno", "fi_rma"] {
            writeln!(text, "#include <rdma/{header}.h>").unwrap();
        }
        claims.iter().for_each(|claim| writeln!(text, "_Static_assert({claim}, \"{claim}\");").unwrap());
        let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        std::fs::write(&source, text).unwrap();
        let output = Command::new("cc").args(["-fsyntax-only", "-w"]).arg(source.path()).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    #[test]
    fn declarations_match_the_headers() {
        if let Err(why) = compile(&[]) {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "libfabric's headers are missing: {why}");
            let note = b"skipped: libfabric's headers are missing (install libfabric-dev)\n";
            return std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
        }
        let mut claims: Vec<_> =
            CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ull")).collect();
        for (name, field, offset, size) in FIELDS {
            let field = field.trim_start_matches("r#");
            claims.push(format!("offsetof(struct {name}, {field}) == {offset}"));
            claims.push(format!("sizeof(((struct {name} *)0)->{field}) == {size}"));
        }
        claims.extend(WHOLE.map(|(name, size)| format!("sizeof(struct {name}) == {size}")));
        claims.extend(PADDED.map(|(name, size)| format!("sizeof(struct {name}) <= {size}")));
        compile(&claims).unwrap_or_else(|errors| panic!("{errors}"));
        assert!(compile(&["FI_MSG == 1".into()]).is_err());
    }
}
