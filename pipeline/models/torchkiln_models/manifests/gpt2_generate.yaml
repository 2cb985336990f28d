# For transformers 5.27. Each check reads a tensor's value, only to warn or to save work.
patches:
  - target: transformers.generation.utils.GenerationMixin._prepare_special_tokens
    edit:
      - old: torch.isin(eos_token_tensor, pad_token_tensor).any()
        new: not torch.compiler.is_compiling() and torch.isin(eos_token_tensor, pad_token_tensor).any()
      - old: (eos_token_tensor < 0).any()
        new: not torch.compiler.is_compiling() and (eos_token_tensor < 0).any()
    why: These only warn of odd special tokens.
  - target: transformers.generation.utils.GenerationMixin.generate
    edit:
      - old: torch.any(attention_mask[:, -1] == 0).item()
        new: not torch.compiler.is_compiling() and torch.any(attention_mask[:, -1] == 0).item()
      - old: (model_kwargs["attention_mask"] == 1).all()
        new: not torch.compiler.is_compiling() and (model_kwargs["attention_mask"] == 1).all()
    why: One warns of padding on the right, and the other drops a mask that masks nothing.
  - target: transformers.generation.utils.GenerationMixin._get_logits_processor
    edit:
      - old: not (encoder_input_ids < 0).any()
        new: torch.compiler.is_compiling() or not (encoder_input_ids < 0).any()
    why: Only a prompt that is given as embeddings has negative tokens.
