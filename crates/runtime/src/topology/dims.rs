//! Choosing a grid's dimensions.

use crate::{Class, Error, Result};

/// Replaces the zeros in `dims` so that the product is `ranks`. The new dimensions fall, and each is as
/// small as those before it allow.
pub fn fill_dims(ranks: i32, dims: &mut [i32]) -> Result<()> {
    if ranks <= 0 {
        return Err(Error::new(Class::Arg, format!("a grid cannot have {ranks} ranks")));
    }
    let open = dims.iter().filter(|&&len| len == 0).count();
    let divide = |rest: i32, &len: &i32| (len > 0 && rest % len == 0).then(|| rest / len);
    let rest = dims.iter().filter(|&&len| len != 0).try_fold(ranks, divide);
    let Some(rest) = rest.filter(|&rest| open > 0 || rest == 1) else {
        return Err(Error::new(Class::Dims, format!("no grid of {ranks} ranks has the dimensions {dims:?}")));
    };
    let low = (1..=rest.isqrt()).filter(|divisor| rest % divisor == 0);
    let mut divisors: Vec<i32> = low.flat_map(|divisor| [divisor, rest / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut factors = factor(rest, open, &divisors[1..]).expect("the number itself is a factor");
    for len in dims.iter_mut().filter(|len| **len == 0) {
        *len = factors.pop().unwrap_or(1);
    }
    Ok(())
}

/// At most `count` of the rising `candidates` whose product is `number`, in rising order.
fn factor(number: i32, count: usize, candidates: &[i32]) -> Option<Vec<i32>> {
    if number == 1 {
        return Some(Vec::new());
    }
    // A prime factor beyond the candidates would otherwise be found only after trying all their products.
    let strip = |rest: i32, &by: &i32| {
        std::iter::successors(Some(rest), |rest| (rest % by == 0).then(|| rest / by)).last()
    };
    if candidates.iter().try_fold(number, strip) != Some(1) {
        return None;
    }
    let reaches = |largest: i32| largest.saturating_pow(count.min(32) as u32) >= number;
    let mut tries =
        candidates.iter().enumerate().filter(|&(_, &largest)| number % largest == 0 && reaches(largest));
    tries.find_map(|(index, &largest)| {
        let mut factors = factor(number / largest, count - 1, &candidates[..=index])?;
        factors.push(largest);
        Some(factors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<const N: usize>(ranks: i32, mut dims: [i32; N]) -> std::result::Result<[i32; N], Class> {
        fill_dims(ranks, &mut dims).map(|()| dims).map_err(|error| error.class())
    }

    #[test]
    fn given_dimensions_stay_and_must_fit() {
        assert_eq!(filled(6, [0, 3, 0]), Ok([2, 3, 1]));
        assert_eq!(filled(1, []), Ok([]));
        assert_eq!(filled(7, [0, 3, 0]), Err(Class::Dims));
        assert_eq!(filled(6, [1, 3]), Err(Class::Dims));
        assert_eq!(filled(6, [-1, 0]), Err(Class::Dims));
        assert_eq!(filled(0, [0]), Err(Class::Arg));
    }

    #[test]
    fn three_dimensions_are_the_least_of_all() {
        for ranks in 1..400 {
            let all = (1..=ranks)
                .filter(|a| ranks % a == 0)
                .flat_map(|a| (1..=a).map(move |b| [a, b, ranks / a / b]));
            let least = all.filter(|[a, b, c]| a * b * c == ranks && c <= b).min();
            assert_eq!(filled(ranks, [0; 3]).ok(), least);
        }
    }

    #[test]
    fn awkward_numbers_are_solved() {
        assert_eq!(filled(i32::MAX, [0; 2]), Ok([i32::MAX, 1]));
        assert_eq!(filled(1 << 30, [0; 4]), Ok([256, 256, 128, 128]));
        for ranks in [2_095_133_040, 720_720 * 2_971] {
            assert_eq!(filled(ranks, [0; 7]).unwrap().iter().product::<i32>(), ranks);
            assert_eq!(filled(ranks, [0; 40]).unwrap().iter().product::<i32>(), ranks);
        }
    }
}
