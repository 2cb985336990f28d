# A second model that ships in the same binary: a small convolutional keyword spotter.
include_all_non_op_selectives: true
operators:
  aten::conv1d: {is_root_operator: true, is_used_for_training: false, include_all_overloads: false}
  aten::convolution: {is_root_operator: false, is_used_for_training: false, include_all_overloads: false}
  aten::linear: {is_root_operator: true, is_used_for_training: false, include_all_overloads: false}
  aten::max_pool1d: {is_root_operator: true, is_used_for_training: false, include_all_overloads: false}
  aten::relu: {is_root_operator: true, is_used_for_training: false, include_all_overloads: false}
  aten::softmax.int: {is_root_operator: true, is_used_for_training: false, include_all_overloads: false}
