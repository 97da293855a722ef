"""The PDAUN network and its TorchScript archive.

The shipped model follows PDAUN of Zhang, Shi, Chen and Cao (arXiv 2603.15348), but it is sized
for a CPU and has weights of its own. `paper` holds the network at the paper's size.

As in the paper, there are two ADMM stages, a PAN feature pyramid and a parameter estimator. Each
stage has a data step, a dual update and a U-shaped denoiser on three scales. The denoiser gets the
back-projected residual, and its Transformer blocks hold Attn-PH and DADC. The model departs from
the paper where a small training budget needs the physical model to do more of the work:

=======================  ======================================================================
The paper                The shipped model
=======================  ======================================================================
Starts from the frames   Starts from the guided solver's estimate, on a PAN frame that a small
                         U-Net has denoised.
21 bands at full         Corrects 8 spectral coefficients on pixels binned by four. The change
resolution               is projected onto the scene's learnt basis. One more guided solve, on
                         pixels binned by two, gives the change PAN's fine edges.
No refinement            A last solve runs on every pixel. The polisher, which is two small
                         convolutional networks, sets its weights and then corrects its colours.
A data step by PCG       Uses the exact data step.
Attn-PH is not           Attention runs along rows, along columns or over the frame. Queries and
described in detail      keys come from PAN and spectral features, with a penalty on distance.
No solve in a denoiser   Each denoiser ends in a guided solve over the whole frame, on pixels
                         binned by eight and then by four. The network sets its weights and
                         targets, so a change spreads along its rows and still fits the frames.
One dispersed frame      Reads up to four: a sweep's outermost frame on each side, and those at
                         half that travel. The solves before and after the stages use all.
=======================  ======================================================================

The archive holds every learned layer, and `stages` runs the solves between them. The names of
modules and parameters are stored in the weights, so they must not change. torch 2.13 deprecates
TorchScript. The safetensors file beside the archive runs the same weights without it.
The training recipe is in tools/train_model.py.
"""
