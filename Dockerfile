# docker build -t xiao_hei_vln .
# docker run --rm --network host --ipc host -v xiao_hei:/home/robot xiao_hei_vln detector:=owl-vit
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv libegl1 libgl1 libglib2.0-0 libgomp1 libusb-1.0-0 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/ws
COPY . src/xiao_hei_vln
RUN python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir ./src/xiao_hei_vln \
    && . /opt/ros/jazzy/setup.sh \
    && /opt/venv/bin/python -m colcon build --packages-select xiao_hei_vln \
    && useradd --create-home robot

USER robot
ENTRYPOINT ["bash", "-c", "source /opt/ws/install/setup.bash && exec ros2 launch xiao_hei_vln perception.launch.py \"$@\"", "--"]
