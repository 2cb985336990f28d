# Every entry of variant.save_ops must take effect.
defaults: [default, _self_]

checkpoint:
  fail_on_dead: true
