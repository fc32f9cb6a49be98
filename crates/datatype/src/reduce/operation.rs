//! What each operation does to one pair of elements.

use std::ops::{BitAnd, BitOr, BitXor};

use super::number::{Complex, Number, Pair};

/// A reduction operation on elements of type `T`.
pub(super) trait Operation<T> {
    fn apply(left: T, right: T) -> T;
}

macro_rules! operations {
    ($($name:ident[$($generics:tt)*]($a:ident, $b:ident: $ty:ty) => $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<$($generics)*> Operation<$ty> for $name {
            #[inline(always)]
            fn apply($a: $ty, $b: $ty) -> $ty { $result }
        }
    )*};
}

operations! {
    Sum[T: Number](a, b: T) => a.add(b);
    Prod[T: Number](a, b: T) => a.mul(b);
    Min[T: Number](a, b: T) => if b.less(a) | b.is_nan() { b } else { a };
    Max[T: Number](a, b: T) => if a.less(b) | b.is_nan() { b } else { a };
    Land[T: From<bool> + PartialEq](a, b: T) => T::from(truth(a) & truth(b));
    Lor[T: From<bool> + PartialEq](a, b: T) => T::from(truth(a) | truth(b));
    Lxor[T: From<bool> + PartialEq](a, b: T) => T::from(truth(a) ^ truth(b));
    Band[T: BitAnd<Output = T>](a, b: T) => a & b;
    Bor[T: BitOr<Output = T>](a, b: T) => a | b;
    Bxor[T: BitXor<Output = T>](a, b: T) => a ^ b;
    MinLoc[V: Number, I: Number](a, b: Pair<V, I>) => locate(a, b, |x, y| x.less(y));
    MaxLoc[V: Number, I: Number](a, b: Pair<V, I>) => locate(a, b, |x, y| y.less(x));
}

impl<T: Number> Operation<Complex<T>> for Prod {
    #[inline(always)]
    fn apply(Complex(a, b): Complex<T>, Complex(c, d): Complex<T>) -> Complex<T> {
        Complex(a.mul(c).sub(b.mul(d)), a.mul(d).add(b.mul(c)))
    }
}

#[inline(always)]
fn truth<T: From<bool> + PartialEq>(value: T) -> bool {
    value != T::from(false)
}

/// The pair with the better value; of equals, the one with the lower index.
#[inline(always)]
fn locate<V: Number, I: Number>(a: Pair<V, I>, b: Pair<V, I>, better: impl Fn(V, V) -> bool) -> Pair<V, I> {
    let wins = |x: V, y: V| better(x, y) || (x.is_nan() && !y.is_nan());
    if wins(b.0, a.0) || (!wins(a.0, b.0) && { b.1 }.less(a.1)) { b } else { a }
}
