// What both sides of the benchmark are asked to do, and what they answer.

const llama1B = {
  vocab_size: 128_256,
  hidden_size: 2048,
  intermediate_size: 8192,
  num_hidden_layers: 16,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  head_dim: 64,
  max_position_embeddings: 131_072,
  rms_norm_eps: 1e-5,
  tie_word_embeddings: true,
  rope_theta: 500_000,
  rope_scaling: {
    rope_type: 'llama3',
    factor: 32,
    low_freq_factor: 1,
    high_freq_factor: 4,
    original_max_position_embeddings: 8192,
  },
};

const tinySizes = {
  vocab_size: 96,
  hidden_size: 32,
  intermediate_size: 64,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  head_dim: 16,
};

/** The work for a model of Llama-3.2-1B's shape in `folder`, or for a tiny one with the peers on the CPU. */
export function jobFor(folder: string, isTiny: boolean) {
  const config = isTiny ? { ...llama1B, ...tinySizes } : llama1B;
  const [promptLength, steps, rounds, processes] = isTiny ? [8, 2, 1, 1] : [512, 64, 7, 3];
  const ids = Array.from({ length: promptLength + 2 }, (_, index) => (7919 * (index + 1)) % config.vocab_size);
  return {
    folder,
    config,
    device: isTiny ? 'cpu' : 'cuda',
    prompt: ids.slice(0, promptLength),
    /** Logits are compared after the prompt, and after each of these tokens. */
    continuation: ids.slice(promptLength),
    /** How many tokens after the prompt a round times. */
    steps,
    rounds,
    /** How many processes of each side do all those rounds. */
    processes,
    capacity: promptLength + steps,
  };
}

/** What a process of either side is given. */
export type Job = ReturnType<typeof jobFor>;

/** The answer to the task `measure`. Each time is the median of the rounds. */
export interface Measured {
  readonly logits: number[][];
  readonly graphMs: number;
  readonly eagerMs: number;
  readonly promptMs: number;
}

/** The middle one, or the greater of two. */
export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}
