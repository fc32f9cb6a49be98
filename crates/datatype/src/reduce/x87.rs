//! x86-64's `long double`, which Rust has no type for.

use std::arch::asm;

use super::number::Number;

/// An x87 `long double`: 80 bits, and padding that is ignored in operands and zero in computed results.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Extended(u128);

/// Runs `$line`s with `$a` in st(0) and `$b` in st(1). They must pop both.
macro_rules! x87 {
    ($a:expr, $b:expr, [$($line:expr),*], $($operand:tt)*) => {
        // SAFETY: this reads ten bytes of each operand, writes only the named output, and leaves
        // the register stack empty, as it found it.
        unsafe {
            asm!(
                "fld tbyte ptr [{b}]", "fld tbyte ptr [{a}]", $($line,)*
                a = in(reg) &raw const $a, b = in(reg) &raw const $b, $($operand)*,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            )
        }
    };
}

macro_rules! operator {
    ($name:ident, $instruction:literal) => {
        fn $name(self, other: Self) -> Self {
            let mut result = Extended(0);
            x87!(self, other, [$instruction, "fstp tbyte ptr [{to}]", "fstp st(0)"], to = in(reg) &raw mut result);
            result
        }
    };
}

impl Number for Extended {
    operator!(add, "fadd st, st(1)");
    operator!(sub, "fsub st, st(1)");
    operator!(mul, "fmul st, st(1)");

    fn less(self, other: Self) -> bool {
        let above: u8;
        x87!(other, self, ["fucomip st, st(1)", "fstp st(0)", "seta {flag}"], flag = out(reg_byte) above);
        above != 0
    }

    fn is_nan(self) -> bool {
        let unordered: u8;
        x87!(self, self, ["fucomip st, st(1)", "fstp st(0)", "setp {flag}"], flag = out(reg_byte) unordered);
        unordered != 0
    }
}
