use std::sync::Arc;

use opscope_ir::{DType, Data, Granularity, Level, Packing, Quantization, SparseLayout, Tensor, Weight};
use proptest::prelude::*;

fn floats(values: &[f32]) -> Arc<Tensor> {
    Arc::new(Tensor::from_f32s(vec![values.len() as u64], values))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn any_run_of_a_packed_weight_is_that_part_of_the_whole(
        dims in [1..4u64, 1..6u64, 1..9u64],
        block in [1..4u64, 1..4u64, 1..5u64],
        (bits, padding, transposed) in (1..=8u64, 0..11u64, any::<bool>()),
        ends in [any::<u64>(), any::<u64>()],
    ) {
        let code = |[a, b, c]: [u64; 3]| (31 * a + 17 * b + 5 * c) % (1 << bits);
        let grid = [0, 1, 2].map(|axis| dims[axis].div_ceil(block[axis]));
        let scale = |[a, b, c]: [u64; 3]| (a / block[0] * grid[1] + b / block[1]) * grid[2] + c / block[2] + 1;
        let places = |[x, y, z]: [u64; 3]| (0..x * y * z).map(move |at| [at / z / y, at / z % y, at % z]);
        let row_bits = dims[2] * bits + padding;
        let mut bytes = vec![0u8; (dims[0] * dims[1] * row_bits).div_ceil(8) as usize];
        for (place @ [a, b, c], bit) in places(dims).flat_map(|place| (0..bits).map(move |bit| (place, bit))) {
            let at = (a * dims[1] + b) * row_bits + c * bits + bit;
            bytes[at as usize / 8] |= ((code(place) >> bit & 1) as u8) << (at % 8);
        }
        let scales: Vec<_> = (1..=grid.iter().product::<u64>()).map(|scale| scale as f32).collect();
        let quantization = Quantization {
            packing: Some(Packing { bits: bits as u32, row_bits, ..Packing::new(DType::Uint8, dims.into()) }),
            transposed,
            ..Quantization::affine(floats(&scales), Some(floats(&[1.0])), Granularity::Blocks(block.into()))
        };
        let tensor = Tensor::from_bytes(DType::Uint8, vec![bytes.len() as u64], bytes);
        let weight = Weight { tensor: &tensor, quantization: Some(&quantization) };

        let turn = |[a, b, c]: [u64; 3]| if transposed { [a, c, b] } else { [a, b, c] };
        let real = |place| (code(place) as f64 - 1.0) * scale(place) as f64;
        let whole: Vec<_> = places(turn(dims)).map(turn).map(real).collect();
        let [first, second] = ends.map(|end| end % (whole.len() as u64 + 1));
        let (start, end) = (first.min(second), first.max(second));
        prop_assert_eq!(weight.dims(), turn(dims));
        prop_assert_eq!(weight.decoder().unwrap().read_logical(start..end).unwrap(), &whole[start as usize..end as usize]);
    }
}

/// A 4×4 matrix in blocks of 2×2, of which the rows of blocks are dense and the columns compressed.
fn block_sparse(segments: &[i64], indices: &[i64]) -> Tensor {
    let list = |numbers: &[i64]| Arc::new(Tensor::from_i64s(vec![numbers.len() as u64], numbers));
    let columns = Level::Compressed { segments: list(segments), indices: list(indices) };
    let levels = vec![Level::Dense(2), columns, Level::Dense(2), Level::Dense(2)];
    let layout = Arc::new(SparseLayout { traversal_order: vec![0, 1, 2, 3], block_map: vec![0, 1], levels });
    let values = floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    Tensor { dtype: DType::Float32, dims: vec![4, 4], data: Data::Levels { values, layout } }
}

#[test]
fn levels_put_each_block_in_its_place() {
    let dense = [[0, 0, 1, 2], [0, 0, 3, 4], [5, 6, 0, 0], [7, 8, 0, 0]].concat();
    let found = block_sparse(&[0, 1, 2], &[1, 0]).to_f64s().unwrap();
    assert_eq!(found, dense.into_iter().map(f64::from).collect::<Vec<_>>());
}

#[test]
fn levels_that_do_not_fit_are_refused() {
    let faults: [(&[i64], &[i64]); 5] =
        [(&[0, 1, 2], &[2, 0]), (&[0, 2, 1], &[1, 0]), (&[0, 1], &[1]), (&[0, 1, 1], &[1]), (&[0, 2, 3], &[0, 1, 0])];
    for (segments, indices) in faults {
        assert!(block_sparse(segments, indices).to_f64s().is_err(), "{segments:?} {indices:?}");
    }
}
