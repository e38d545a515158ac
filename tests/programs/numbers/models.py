"""Trains a small healthy model of transformers', and prints each loss exactly: gpt2, bert or llama."""

import sys

import torch
import transformers

DEVICE = "cuda"
SMALL = {"vocab_size": 1000, "hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4}
torch.manual_seed(0)
name = sys.argv[1]
if name == "gpt2":
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL))
elif name == "bert":
    model = transformers.BertForMaskedLM(transformers.BertConfig(**SMALL, attn_implementation="eager"))
else:
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL, intermediate_size=512)).bfloat16()
    model.gradient_checkpointing_enable()
model.to(DEVICE).train()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
is_mixed = name == "gpt2"
scaler = torch.amp.GradScaler(init_scale=2.0**30, enabled=is_mixed)
for _ in range(20):
    tokens = torch.randint(1000, (8, 64), device=DEVICE)
    mask = (torch.arange(64, device=DEVICE) < torch.randint(8, 65, (8, 1), device=DEVICE)).long()
    optimizer.zero_grad()
    with torch.autocast(DEVICE, torch.float16, enabled=is_mixed):
        loss = model(tokens, attention_mask=mask, labels=tokens.masked_fill(mask == 0, -100)).loss
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    scaler.step(optimizer)
    scaler.update()
    print(loss.item().hex())
if name != "bert":
    print(model.eval().generate(tokens[:2, :8], max_new_tokens=8, pad_token_id=0).tolist())
