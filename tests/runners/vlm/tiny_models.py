"""LLaVA, InstructBLIP and Qwen2-VL with a few thousand random weights, and no skill."""

import string

_VISION = {
    "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2,
    "image_size": 28, "patch_size": 14, "initializer_range": 0.5,
}  # fmt: skip


def _tokenizer(**options):
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    names = ["<pad>", "<s>", "</s>", "<unk>", "<image>", *string.printable[:95]]
    characters = Tokenizer(models.WordLevel({name: n for n, name in enumerate(names)}, "<unk>"))
    characters.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    characters.decoder = decoders.Fuse()
    roles = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), names, strict=False))
    return PreTrainedTokenizerFast(tokenizer_object=characters, **roles, **options)


def _text():
    return {
        "model_type": "llama", "vocab_size": 100, "hidden_size": 16, "intermediate_size": 16,
        "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.5,
        "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
    }  # fmt: skip


def save_llava(folder):
    import transformers as tr

    tr.set_seed(0)
    vision = {"model_type": "clip_vision_model", **_VISION}
    config = tr.LlavaConfig(vision_config=vision, text_config=_text(), image_token_index=4)
    tr.LlavaForConditionalGeneration(config).save_pretrained(folder)
    images = tr.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28)
    layout = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    tokenizer = _tokenizer(extra_special_tokens={"image_token": "<image>"})
    tr.LlavaProcessor(images, tokenizer, patch_size=14, **layout).save_pretrained(folder)
    return folder


def save_instructblip(folder):
    import transformers as tr

    tr.set_seed(0)
    bridge = {name: value for name, value in _VISION.items() if not name.startswith(("ima", "pat"))}
    config = tr.InstructBlipConfig(
        vision_config=_VISION,
        qformer_config={**bridge, "vocab_size": 100, "encoder_hidden_size": 16},
        text_config=_text(),
        num_query_tokens=2,
        image_token_index=4,
    )
    tr.InstructBlipForConditionalGeneration(config).save_pretrained(folder)
    images = tr.BlipImageProcessor(size={"height": 28, "width": 28})
    processor = tr.InstructBlipProcessor(images, _tokenizer(), _tokenizer(), num_query_tokens=2)
    processor.save_pretrained(folder)
    return folder


def save_qwen(folder):
    """With the sampling settings that Qwen2-VL is published with."""
    import transformers as tr

    tr.set_seed(0)
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    config = tr.Qwen2VLConfig(
        text_config=_text()
        | {"model_type": "qwen2_vl_text", "num_key_value_heads": 2, "rope_parameters": rope},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
        image_token_id=4,
        video_token_id=3,
        vision_start_token_id=1,
    )
    model = tr.Qwen2VLForConditionalGeneration(config)
    model.generation_config.update(do_sample=True, temperature=0.01, top_k=1, top_p=0.001)
    model.save_pretrained(folder)
    tokenizer = _tokenizer(extra_special_tokens={"image_token": "<image>", "video_token": "<unk>"})
    parts = tr.Qwen2VLImageProcessor(), tokenizer, tr.Qwen2VLVideoProcessor()
    tr.Qwen2VLProcessor(*parts).save_pretrained(folder)
    return folder


def save_judge(folder, favourite):
    """A language model of 400 positions whose likeliest next character is always `favourite`."""
    import torch
    import transformers as tr

    tokenizer = _tokenizer()
    tokenizer.chat_template = "<s>{{ messages[0].content }}</s>"
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 400, "vocab_size": 100}
    model = tr.GPT2LMHeadModel(tr.GPT2Config(**sizes, bos_token_id=1, eos_token_id=2))
    with torch.no_grad():
        model.transformer.ln_f.weight.zero_()
        model.transformer.ln_f.bias.fill_(1)
        model.lm_head.weight[tokenizer.convert_tokens_to_ids(favourite)] = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
