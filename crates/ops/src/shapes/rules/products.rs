//! Matrix products.

use opscope_ir::Dim;

use crate::{
    settings::MatMul,
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims},
    },
};

pub fn matmul(site: &mut Site, settings: &MatMul) -> Inferred {
    let right = settings.right_shape.as_ref().map_or_else(|| site.shape(settings.right), |shape| Ok(shape))?;
    let right = transposed_if(settings.transposes_right, right);
    let inner = || right.get(right.len().saturating_sub(2)).cloned().unwrap_or_default();
    let left = match site.shape(settings.left) {
        Err(Halt::Unknown(_)) if settings.flattens_left => Dims::from_iter([Dim::UNKNOWN; 2]),
        Ok(left) if settings.flattens_left && !matches!(left, [_, own] if algebra::unify(own, &inner()).is_some()) => {
            algebra::reshape(Some(left), &[(-1).into(), inner()])?
        }
        left => transposed_if(settings.transposes_left, left?),
    };
    let product = algebra::matmul(&left, &right)?;
    if let Some(bias) = settings.bias.and_then(|bias| site.shape(bias).ok()) {
        algebra::broadcast(&product.shape, bias)?;
    }
    site.set_product(product)
}

fn transposed_if(transposes: bool, shape: &[Dim]) -> Dims {
    let mut dims = Dims::from(shape);
    if let ([.., rows, columns], true) = (&mut dims[..], transposes) {
        std::mem::swap(rows, columns);
    }
    dims
}
